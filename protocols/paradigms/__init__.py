"""What several protocols share: their materials, measures and claims."""
