{# USES_VARIABLES { N } #}
{% extends 'common_group.cpp' %}

{% block maincode %}
    {% import 'loop_parts.cpp' as parts with context %}
    {% set target, summand = get_array_name(_target_var), body.value_of("_synaptic_var") %}
    {% if into_pre and not body.draws %}
    {{body.scalar_code()}}
    // Each sum keeps its order. Taking the sources in turns, no addition waits for the last.
    for (int64_t _block = 0; _block < {{wiring.blocks}}; _block++) {
        {{parts.room(c_data_type(_target_var.dtype), "_sum", wiring.pre)}}
        std::fill_n(_sum, {{wiring.pre}}, 0);
        for (int64_t _k = 0; _k < {{wiring.post}}; _k++)
        for (int64_t _n = 0; _n < {{wiring.pre}}; _n++) {
            const int64_t _row = _block * {{wiring.pre}} + _n, _pre = {{wiring.pre_start}} + _row;
            const int64_t _post = {{wiring.post_start}} + _block * {{wiring.post}} + _k;
            const int64_t _idx = _row * {{wiring.post}} + _k;
            {{parts.statements()}}
            _sum[_n] += {{summand}};
        }
        for (int64_t _n = 0; _n < {{wiring.pre}}; _n++)
            {{target}}[{{wiring.pre_start}} + _block * {{wiring.pre}} + _n] = _sum[_n];
    }
    {% elif not by_rows or body.draws %}
    for (int64_t _k = 0; _k < {{targets}}; _k++) {{target}}[{{_target_start}} + _k] = 0;
    {{body.scalar_code()}}
    {{parts.draw_for_all()}}
    {{parts.for_all(parts.statements() ~ "%s[%s[_idx]] += %s;" % (target, get_array_name(_index_var), summand))}}
    {% elif same_for_all %}
    {{body.scalar_code()}}
    // The targets of a block all get one sum. Taking the blocks in turns keeps the CPU busy.
    {{parts.room(c_data_type(_target_var.dtype), "_sums", wiring.blocks)}}
    std::fill_n(_sums, {{wiring.blocks}}, 0);
    for (int64_t _k = 0; _k < {{wiring.pre}}; _k++)
    for (int64_t _block = 0; _block < {{wiring.blocks}}; _block++) {
        const int64_t _idx = 0, _post = 0, _pre = {{wiring.pre_start}} + _block * {{wiring.pre}} + _k;
        {{parts.statements()}}
        _sums[_block] += {{summand}};
    }
    for (int64_t _block = 0; _block < {{wiring.blocks}}; _block++)
        std::fill_n({{target}} + {{wiring.post_start}} + _block * {{wiring.post}}, {{wiring.post}}, _sums[_block]);
    {% else %}
    {{body.scalar_code()}}
    {% macro term(row) %}
    {
        const int64_t _pre = {{wiring.pre_start}} + {{row}}, _idx = {{row}} * {{wiring.post}} + _k;
        const int64_t _post = {{wiring.post_start}} + _block * {{wiring.post}} + _k;
        {{parts.statements()}}
        _sum[_k] += {{summand}};
    }
    {% endmacro %}
    {% macro add(row) %}
    {{parts.vectorised(wiring.post, 18)}}
    for (int64_t _k = 0; _k < {{wiring.post}}; _k++) {{term(row)}}
    {% endmacro %}
    {% set runs = wiring.post // run if skips else 0 %}
    {{"_context.went_backwards = false;" if is_long else ""}}
    const bool _careful = *_context.careful;
    for (int64_t _block = 0; _block < {{wiring.blocks}}; _block++) {
        // Each sum adds its terms in the order of the synapses, as Brian2's own loop does.
        {{parts.room(c_data_type(_target_var.dtype), "_sum", wiring.post)}}
        std::fill_n(_sum, {{wiring.post}}, 0);
        {% if not (silent or is_long) %}
        for (int64_t _row = _block * {{wiring.pre}}; _row < (_block + 1) * {{wiring.pre}}; _row++) {
            {{add("_row")}}
        }
        {% else %}
        {{parts.room("int64_t", "_active", wiring.pre) if is_long else ""}}
        int _count = 0, _n = 0;
        for (int64_t _group = 0; _group < {{wiring.pre}}; _group += 64) {
            const int64_t _first = _block * {{wiring.pre}} + _group;
            const uint64_t _all = -1ULL >> std::max<int>(0, _group + 64 - {{wiring.pre}});
            uint64_t _loud = {{"_unpruned[_group / 64]" if runs == 1 else "_all"}};
            {% for factor in silent %}
            _loud &= _bits<{{wiring.pre}}>({{get_array_name(factor)}} + {{wiring.pre_start}} + _first, _group);
            {% endfor %}
            _FOR_BITS(_bit, _careful ? _all : _loud) {
                const int64_t _row = _first + _bit;
                {% if is_long %}
                bool _is_left = {{"_careful" if runs > 1 else "true"}};
                {% if runs > 1 %}
                _is_left |= _any_bit(_unpruned, _row * {{runs}}, (_row + 1) * {{runs}});
                {% endif %}
                _active[_count] = _row, _count += _is_left;
                {% else %}
                {{add("_row")}}
                {% endif %}
            }
        }
        {% if is_long %}
        // Sums that do not fit in the registers are fetched once for four rows.
        for (; _n + 4 <= _count; _n += 4) {
            asm volatile("");  // GCC would take eight, and gather the second four value by value
            const int64_t _0 = _active[_n], _1 = _active[_n + 1], _2 = _active[_n + 2], _3 = _active[_n + 3];
            for (int64_t _k = 0; _k < {{wiring.post}}; _k++) {
                {% for ahead in range(4) %}{{term("_%d" % ahead)}}{% endfor %}
            }
        }
        for (; _n < _count; _n++) {
            const int64_t _row = _active[_n];
            {{add("_row")}}
        }
        {% endif %}
        {% endif %}
        for (int64_t _k = 0; _k < {{wiring.post}}; _k++)
            {{target}}[{{wiring.post_start}} + _block * {{wiring.post}} + _k] = _sum[_k];
    }
    {% endif %}
{% endblock %}
