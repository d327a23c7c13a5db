{# USES_VARIABLES { t, _clock_t, _indices, N } #}
{% extends 'common_group.cpp' %}

{% block maincode %}
    {% import 'loop_parts.cpp' as parts with context %}
    {% set width = variables._indices.size %}
    {{t}}[{{N}}] = {{_clock_t}};
    {{body.scalar_code()}}
    {% set record %}
        {% for name, variable in _recorded_variables|dictsort %}
        {{get_array_name(variable)}}[(size_t){{N}} * {{width}} + _k] = {{body.value_of("_to_record_" ~ name)}};
        {% endfor %}
    {% endset %}
    {% call(code) parts.draw_and_run(width, record) %}
    for (int _k = 0; _k < {{width}}; _k++) {
        const int _idx = {{_indices}}[_k];
        {{code}}
    }
    {% endcall %}
    {{N}}++;
{% endblock %}
