{# USES_VARIABLES { N } #}
{% extends 'common_group.cpp' %}

{% block maincode %}
    {% import 'loop_parts.cpp' as parts with context %}
    {% set spikes = get_array_name(eventspace_variable) %}
    {{scalar_code|join("\n")}}
    {{parts.draw("N")}}
    int _count = 0;
    for (int _idx = 0; _idx < N; _idx++) {
        {{parts.body()}}
        {{spikes}}[_count] = _idx;
        _count += (bool)_cond;
    }
    {{spikes}}[N] = _count;
    {% if _uses_refractory %}
    for (int _n = 0; _n < _count; _n++) {
        {{not_refractory}}[{{spikes}}[_n]] = false;
        {{lastspike}}[{{spikes}}[_n]] = {{t}};
    }
    {% endif %}
{% endblock %}
