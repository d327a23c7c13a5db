{# ALLOWS_SCALAR_WRITE #}
{% extends 'common_group.cpp' %}

{% block maincode %}
    const int _vectorisation_idx = -1;
    {{scalar_code|autoindent}}

    {% if wiring is not defined %}
    for (int _idx = 0; _idx < {{owner.__len__()}}; _idx++) {
        {{vector_code|autoindent}}
    }
    {% else %}
    {% set run = wiring.get('run', wiring.post) %}
    for (int _block = 0; _block < {{wiring.blocks}}; _block++)
    for (int _pre = _block * {{wiring.pre}}; _pre < (_block + 1) * {{wiring.pre}}; _pre++)
    for (int _start = 0; _start < {{wiring.post}}; _start += {{run}}) {
        const int _first = _pre * {{wiring.post}} + _start;
        {% if 'run' in wiring %}
        auto& _pruned = _array_{{owner.name}}__pruned[_first / {{run}}];
        {% if 'wakes' in wiring %}
        if (_pruned & !_is_nonzero({{get_array_name(wiring.wakes)}}[_pre])) continue;
        {% else %}
        if (_pruned) continue;
        {% endif %}
        {% endif %}
        // Unrolled whole before the vectoriser sees it, a short loop would stay scalar.
        #pragma GCC unroll {{[1, [run // 4, 4]|min]|max}}
        for (int _k = 0; _k < {{run}}; _k++) {
            const int _post = _block * {{wiring.post}} + _start + _k;
            const int _idx = _first + _k;
            {{vector_code|autoindent}}
        }
        {% if 'run' in wiring %}
        _pruned = low_{{owner.name}} == 0 && _all_zero<{{run}}>(_array_{{owner.name}}_w + _first);
        {% endif %}
    }
    {% endif %}
{% endblock %}
