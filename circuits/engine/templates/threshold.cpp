{# USES_VARIABLES { N } #}
{% extends 'common_group.cpp' %}

{% block maincode %}
    {% set spikes = get_array_name(eventspace_variable) %}
    const int _vectorisation_idx = -1;
    {{scalar_code|autoindent}}

    int _count = 0;
    for (int _idx = 0; _idx < N; _idx++) {
        {{vector_code|autoindent}}
        {{spikes}}[_count] = _idx;
        _count += _cond;
    }
    {{spikes}}[N] = _count;
    {% if _uses_refractory %}
    for (int _n = 0; _n < _count; _n++) {
        {{not_refractory}}[{{spikes}}[_n]] = false;
        {{lastspike}}[{{spikes}}[_n]] = {{t}};
    }
    {% endif %}
{% endblock %}
