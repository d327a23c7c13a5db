"""Result files: writing them safely, reading them back, and the tables drawn from them."""
