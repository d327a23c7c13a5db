"""Shows each pydantic `Field` in the Python reference as its default and its description."""

import ast

import griffe


class FieldDescriptions(griffe.Extension):
    def on_attribute_instance(self, *, attr: griffe.Attribute, **_: object) -> None:
        call = attr.value
        if not isinstance(call, griffe.ExprCall) or str(call.function) != "Field":
            return
        keywords = {
            argument.name: argument.value
            for argument in call.arguments
            if isinstance(argument, griffe.ExprKeyword)
        }
        attr.value = keywords.get("default")
        if isinstance(keywords.get("description"), str):
            attr.docstring = griffe.Docstring(ast.literal_eval(keywords["description"]))
