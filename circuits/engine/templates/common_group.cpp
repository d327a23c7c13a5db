{# One function per code object. Arrays are parameters so that they can be `__restrict`. #}
{{support_code_lines|join("\n")}}
{{hashdefine_lines|join("\n")}}

__attribute__((noinline)) void _run(%PARAMETERS%)
{
    %CONSTANTS%
    {% for line in pointers_lines if line.startswith("_namespace") %}
    {{line}}
    {% endfor %}
    const int _vectorisation_idx = -1;
    {% block maincode %}
    {% endblock %}
}
