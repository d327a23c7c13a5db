{# USES_VARIABLES { N } #}
{# ALLOWS_SCALAR_WRITE #}
{% extends 'common_group.cpp' %}

{% block maincode %}
    {% import 'loop_parts.cpp' as parts with context %}
    {{scalar_code|join("\n")}}
    {{parts.draw(parts.size())}}
    {% if not wiring %}
    const int _size = {{parts.size()}};
    %WIDEN%
    for (int _idx = 0; _idx < _size; _idx++) {
        {{parts.body()}}
    }
    %NARROW%
    {% elif promise and not draws %}
    {% set per_row, total = wiring.post // run, wiring.blocks * wiring.pre * wiring.post // run %}
    {% set waking = promise.waking and get_array_name(owner.source.variables[promise.waking]) %}
    // A bit for each run of synapses says whether any of its weights may be other than zero.
    for (int _nth = 0; _nth < {{total}}; _nth += 64) {
        // Going back and forth, a pass begins with the weights that are still in the cache.
        const int _group = {{"_context.is_odd ? %d - _nth : " % ((total - 1) // 64 * 64) if total > 1024 else ""}}_nth;
        uint64_t _live = _unpruned[_group / 64], _awake = 0;
        {% if waking %}
        {% if per_row > 1 %}
        for (int _bit = 0; _bit < std::min(64, {{total}} - _group); _bit++)
            _awake |= (uint64_t)_is_nonzero({{waking}}[{{wiring.pre_start}} + (_group + _bit) / {{per_row}}]) << _bit;
        {% else %}
        _awake = _bits<{{total}}>({{waking}} + {{wiring.pre_start}} + _group, _group);
        {% endif %}
        {% endif %}
        {% for which in ["_live & ~_awake", "_awake"][:2 if waking else 1] %}
        _FOR_BITS(_bit, {{which}}) {
            const int _first = (_group + _bit) * {{run}}, _row = (_group + _bit) / {{per_row}};
            const int _pre = {{wiring.pre_start}} + _row, _start = (_group + _bit) % {{per_row}} * {{run}};
            const int _block = {{"_row / %d" % wiring.pre if wiring.blocks > 1 else 0}};
            {{parts.vectorised(run, 16)}}
            for (int64_t _k = 0; _k < {{run}}; _k++) {
                const int64_t _post = {{wiring.post_start}} + _block * {{wiring.post}} + _start + _k;
                const int64_t _idx = _first + _k;
                {# With the zero written in, what depends on the target alone leaves the loop. #}
                {{parts.body()|replace(waking ~ "[_presynaptic_idx]", "0") if waking and loop.first else parts.body()}}
            }
            const bool _is_zero = {{promise.floor}} == 0 && _all_zero<{{run}}>({{get_array_name(variables[promise.weight])}} + _first);
            _live = (_live & ~(1ULL << _bit)) | (uint64_t)!_is_zero << _bit;
        }
        {% endfor %}
        _unpruned[_group / 64] = _live;
    }
    {% else %}
    for (int _block = 0; _block < {{wiring.blocks}}; _block++)
    for (int _row = _block * {{wiring.pre}}; _row < (_block + 1) * {{wiring.pre}}; _row++) {
        const int _pre = {{wiring.pre_start}} + _row;
        {{parts.vectorised(wiring.post, 4)}}
        for (int _k = 0; _k < {{wiring.post}}; _k++) {
            const int _post = {{wiring.post_start}} + _block * {{wiring.post}} + _k;
            const int _idx = _row * {{wiring.post}} + _k;
            {{parts.body()}}
        }
    }
    {% endif %}
{% endblock %}
