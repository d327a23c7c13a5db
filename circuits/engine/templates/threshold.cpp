{# USES_VARIABLES { N } #}
{% extends 'common_group.cpp' %}

{% block maincode %}
    {% import 'loop_parts.cpp' as parts with context %}
    {% set spikes, size = get_array_name(eventspace_variable), variables["N"].value %}
    {{body.scalar_code()}}
    {{parts.draw_for_all()}}
    int _count = 0;
    const auto _note = [&](int _cell, bool _fires) {
        {{spikes}}[_count] = _cell;
        _count += _fires{{" & %s[std::min(_cell, %d)]" % (not_refractory, size - 1) if _uses_refractory else ""}};
    };
    constexpr int64_t _RUN = 64;
    const auto _test = [&](int64_t _start, auto _length) __attribute__((always_inline)) {
        alignas(64) int64_t _fires[_RUN];
        int64_t _any = 0;
        {# Only those that pass are asked whether they are refractory. #}
        {{parts.in_passes({"not_refractory": "true"} if _uses_refractory else {}, "_any |= _fires[_k] = -%s;" % body.value_of("_cond"))}}
        {% if size > 512 %}
        if (!_any) return;
        {% endif %}
        uint64_t _fired = _bits<_length>(_fires, 0);
        // The first two are noted whether they exist or not, which spares branches that nobody can predict.
        for (int _n = 0; _n < 2; _n++, _fired &= _fired - 1) _note(_start + __builtin_ctzll(_fired | 1ULL << 63), _fired != 0);
        _FOR_BITS(_bit, _fired) _note(_start + _bit, true);
    };
    for (int64_t _start = 0; _start + _RUN <= {{size}}; _start += _RUN) _test(_start, std::integral_constant<int64_t, _RUN>());
    {% if size % 64 %}
    _test({{size - size % 64}}, std::integral_constant<int64_t, {{size % 64}}>());
    {% endif %}
    {{spikes}}[{{size}}] = _count;
    {% if _uses_refractory %}
    for (int _n = 0; _n < _count; _n++) {
        {{not_refractory}}[{{spikes}}[_n]] = false;
        {{lastspike}}[{{spikes}}[_n]] = {{t}};
    }
    {% endif %}
{% endblock %}
