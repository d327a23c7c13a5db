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
        {% if silent is none %}
        for (int _row = _block * {{wiring.pre}}; _row < (_block + 1) * {{wiring.pre}}; _row++) {
        {% else %}
        {% set is_wide = wiring.post > 72 %}
        int _active[{{wiring.pre}}], _count = 0, _n = 0;
        for (int _group = 0; _group < {{wiring.pre}}; _group += 64) {
            const int _first = _block * {{wiring.pre}} + _group;
            const uint64_t _all = -1ULL >> std::max(0, _group + 64 - {{wiring.pre}});
            const uint64_t _loud = _bits<{{wiring.pre}}>({{get_array_name(silent)}} + {{wiring.pre_start}} + _first, _group);
            _FOR_BITS(_bit, _careful ? _all : _loud{{" & _unpruned[_group / 64]" if skips and run == wiring.post else ""}}) {
        {% if is_wide %}
                _active[_count] = _first + _bit;
                {% if skips %}
                bool _is_left = _careful;
                for (int _k = 0, _run = (_first + _bit) * {{wiring.post // run}}; _k < {{wiring.post // run}}; _k++, _run++)
                    _is_left |= _unpruned[_run / 64] >> _run % 64 & 1;
                {% endif %}
                _count += {{"_is_left" if skips else 1}};
            }
        }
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
        for (; _n < _count; _n++) {
            const int _row = _active[_n];
        {% else %}
            const int _row = _first + _bit;
        {% endif %}
        {% endif %}
            const int _pre = {{wiring.pre_start}} + _row;
            {{parts.vectorised(wiring.post, 18)}}
            for (int64_t _k = 0; _k < {{wiring.post}}; _k++) {
                const int64_t _post = {{wiring.post_start}} + _block * {{wiring.post}} + _k;
                const int64_t _idx = _row * {{wiring.post}} + _k;
                {{parts.body()}}
                _sum[_k] += _synaptic_var;
            }
        }{{"}" if silent is not none and not is_wide else ""}}
        for (int _k = 0; _k < {{wiring.post}}; _k++)
            {{target}}[{{wiring.post_start}} + _block * {{wiring.post}} + _k] = _sum[_k];
    }
    {% endif %}
{% endblock %}
