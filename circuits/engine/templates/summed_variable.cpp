{% extends 'common_group.cpp' %}

{% block maincode %}
    const int _vectorisation_idx = -1;
    {{scalar_code|autoindent}}

    for (int _block = 0; _block < {{wiring.blocks}}; _block++) {
        // Each sum adds its terms in the order of the synapses, as Brian2's own loop does.
        double _sum[{{wiring.post}}] = {};
        {% if 'silent' in wiring %}
        // Listing the active inputs first avoids a branch that the CPU could not predict.
        int _active[{{wiring.pre}} + 1], _count = 0;
        for (int _pre = _block * {{wiring.pre}}; _pre < (_block + 1) * {{wiring.pre}}; _pre++) {
            _active[_count] = _pre;
            _count += _is_nonzero({{get_array_name(wiring.silent)}}[_pre])
                {%- if wiring.rows_pruned %} & !_array_{{owner.name}}__pruned[_pre]{% endif %};
        }
        for (int _n = 0; _n < _count; _n++) {
            const int _pre = _active[_n];
        {% else %}
        for (int _pre = _block * {{wiring.pre}}; _pre < (_block + 1) * {{wiring.pre}}; _pre++) {
        {% endif %}
            #pragma GCC unroll {{[1, [wiring.post // 4, 18]|min]|max}}
            for (int _k = 0; _k < {{wiring.post}}; _k++) {
                const int _post = _block * {{wiring.post}} + _k;
                const int _idx = _pre * {{wiring.post}} + _k;
                {{vector_code|autoindent}}
                _sum[_k] += _synaptic_var;
            }
        }
        for (int _k = 0; _k < {{wiring.post}}; _k++)
            {{get_array_name(_target_var)}}[_block * {{wiring.post}} + _k] = _sum[_k];
    }
{% endblock %}
