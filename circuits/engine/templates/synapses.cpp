{% extends 'common_group.cpp' %}

{% block maincode %}
    {# Synapses have no delays, so spikes are read straight from the group that fired them. #}
    {% set spikes = get_array_name(pathway.source.variables[pathway.eventspace_name]) %}
    {% set near = pathway.prepost %}
    {% set far = 'post' if near == 'pre' else 'pre' %}
    const int _count = {{spikes}}[{{wiring.blocks * wiring[near]}}];
    if (!_count) return;
    const int _vectorisation_idx = -1;
    {{scalar_code|autoindent}}

    for (int _n = 0; _n < _count; _n++) {
        const int _{{near}} = {{spikes}}[_n];
        const int _block = _{{near}} / {{wiring[near]}};
        for (int _k = 0; _k < {{wiring[far]}}; _k++) {
            const int _{{far}} = _block * {{wiring[far]}} + _k;
            const int _idx = _pre * {{wiring.post}} + _post - _block * {{wiring.post}};
            {{vector_code|autoindent}}
        }
    }
{% endblock %}
