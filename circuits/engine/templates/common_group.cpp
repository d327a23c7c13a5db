{# One function per code object. Arrays are parameters so that they can be `__restrict`. #}
{% macro cpp_file() %}
{{support_code_lines|autoindent}}
{{hashdefine_lines|autoindent}}

__attribute__((noinline)) void run(%PARAMETERS%)
{
    %CONSTANTS%
    {% block maincode %}
    {% endblock %}
}
{% endmacro %}

{% macro before_run_cpp_file() %}
// EMPTY_CODE_BLOCK
{% endmacro %}

{% macro after_run_cpp_file() %}
// EMPTY_CODE_BLOCK
{% endmacro %}
