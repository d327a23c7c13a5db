{# USES_VARIABLES { N } #}
{% extends 'common_group.cpp' %}

{% block maincode %}
    {% import 'loop_parts.cpp' as parts with context %}
    {% set target = get_array_name(_target_var) %}
    {% if into_pre and not draws %}
    {{scalar_code|join("\n")}}
    // Each sum keeps its order. Taking the sources in turns, no addition waits for the last.
    for (int _block = 0; _block < {{wiring.blocks}}; _block++) {
        {{c_data_type(_target_var.dtype)}} _sum[{{wiring.pre}}] = {};
        for (int _k = 0; _k < {{wiring.post}}; _k++)
        for (int _n = 0; _n < {{wiring.pre}}; _n++) {
            const int _row = _block * {{wiring.pre}} + _n, _pre = {{wiring.pre_start}} + _row;
            const int _post = {{wiring.post_start}} + _block * {{wiring.post}} + _k;
            const int _idx = _row * {{wiring.post}} + _k;
            {{parts.body()}}
            _sum[_n] += _synaptic_var;
        }
        for (int _n = 0; _n < {{wiring.pre}}; _n++)
            {{target}}[{{wiring.pre_start}} + _block * {{wiring.pre}} + _n] = _sum[_n];
    }
    {% elif not by_rows or draws %}
    for (int _k = 0; _k < {{targets}}; _k++) {{target}}[{{_target_start}} + _k] = 0;
    {{scalar_code|join("\n")}}
    {{parts.draw(parts.size())}}
    const int _size = {{parts.size()}};
    for (int _idx = 0; _idx < _size; _idx++) {
        {{parts.ends()}}
        {{parts.body()}}
        {{target}}[{{get_array_name(_index_var)}}[_idx]] += _synaptic_var;
    }
    {% elif same_for_all %}
    {{scalar_code|join("\n")}}
    // The targets of a block all get one sum. Taking the blocks in turns keeps the CPU busy.
    {{c_data_type(_target_var.dtype)}} _sums[{{wiring.blocks}}] = {};
    for (int _k = 0; _k < {{wiring.pre}}; _k++)
    for (int _block = 0; _block < {{wiring.blocks}}; _block++) {
        const int _idx = 0, _post = 0, _pre = {{wiring.pre_start}} + _block * {{wiring.pre}} + _k;
        {{parts.body()}}
        _sums[_block] += _synaptic_var;
    }
    for (int _k = 0; _k < {{wiring.blocks * wiring.post}}; _k++)
        {{target}}[{{wiring.post_start}} + _k] = _sums[_k / {{wiring.post}}];
    {% else %}
    {{scalar_code|join("\n")}}
    const bool _careful = *_context.careful;
    for (int _block = 0; _block < {{wiring.blocks}}; _block++) {
        // Each sum adds its terms in the order of the synapses, as Brian2's own loop does.
        {{c_data_type(_target_var.dtype)}} _sum[{{wiring.post}}] = {};
        {% if silent is not none %}
        // Listing the active inputs first avoids a branch that the CPU could not predict.
        int _active[{{wiring.pre}} + 1], _count = 0;
        for (int _row = _block * {{wiring.pre}}; _row < (_block + 1) * {{wiring.pre}}; _row++) {
            _active[_count] = _row;
            _count += _careful | (_is_nonzero({{get_array_name(silent)}}[{{wiring.pre_start}} + _row]){{" & !_pruned[_row]" if skips else ""}});
        }
        int _n = 0;
        {% if wiring.post > 72 %}
        // Sums that do not fit in the registers are fetched once for four rows.
        for (; _n + 4 <= _count; _n += 4)
            for (int _k = 0; _k < {{wiring.post}}; _k++) {
                const int _post = {{wiring.post_start}} + _block * {{wiring.post}} + _k;
                {% for ahead in range(4) %}
                {
                    const int _row = _active[_n + {{ahead}}], _pre = {{wiring.pre_start}} + _row;
                    const int _idx = _row * {{wiring.post}} + _k;
                    {{parts.body()}}
                    _sum[_k] += _synaptic_var;
                }
                {% endfor %}
            }
        {% endif %}
        for (; _n < _count; _n++) {
            const int _row = _active[_n];
        {% else %}
        for (int _row = _block * {{wiring.pre}}; _row < (_block + 1) * {{wiring.pre}}; _row++) {
        {% endif %}
            const int _pre = {{wiring.pre_start}} + _row;
            #pragma GCC unroll {{[1, [wiring.post // 4, 18]|min]|max}}
            for (int _k = 0; _k < {{wiring.post}}; _k++) {
                const int _post = {{wiring.post_start}} + _block * {{wiring.post}} + _k;
                const int _idx = _row * {{wiring.post}} + _k;
                {{parts.body()}}
                _sum[_k] += _synaptic_var;
            }
        }
        for (int _k = 0; _k < {{wiring.post}}; _k++)
            {{target}}[{{wiring.post_start}} + _block * {{wiring.post}} + _k] = _sum[_k];
    }
    {% endif %}
{% endblock %}
