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
    for (int64_t _group = 0; _group < {{total}}; _group += 64) {
        uint64_t _live = _unpruned[_group / 64], _awake = 0;
        {% if waking %}
        {% if per_row > 1 %}
        for (int _bit = 0; _bit < std::min<int>(64, {{total}} - _group); _bit++)
            _awake |= (uint64_t)_is_nonzero({{waking}}[{{wiring.pre_start}} + (_group + _bit) / {{per_row}}]) << _bit;
        {% else %}
        _awake = _bits<{{total}}>({{waking}} + {{wiring.pre_start}} + _group, _group);
        {% endif %}
        {% endif %}
        {% for which in ["_live & ~_awake", "_awake"][:2 if waking else 1] %}
        _FOR_BITS(_bit, {{which}}) {
            const int64_t _first = (_group + _bit) * {{run}}, _row = (_group + _bit) / {{per_row}};
            const int64_t _pre = {{wiring.pre_start}} + _row, _start = (_group + _bit) % {{per_row}} * {{run}};
            const int64_t _block = {{"_row / %d" % wiring.pre if wiring.blocks > 1 else 0}};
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
    {% set code = vector_code|join %}
    {% set is_local = not draws and "synaptic_idx] =" not in code and "_vectorisation_idx" not in code %}
    {# Long rows are taken four at a time, which then share what depends on the target alone. #}
    {% set together = 4 if is_local and wiring.post > 72 and wiring.pre % 4 == 0 else 1 %}
    for (int64_t _block = 0; _block < {{wiring.blocks}}; _block++)
    for (int64_t _row = _block * {{wiring.pre}}; _row < (_block + 1) * {{wiring.pre}}; _row += {{together}}) {
        {{parts.vectorised(wiring.post, 4 // together)}}
        for (int64_t _k = 0; _k < {{wiring.post}}; _k++) {
            const int64_t _post = {{wiring.post_start}} + _block * {{wiring.post}} + _k;
            {% for ahead in range(together) %}
            {
                const int64_t _pre = {{wiring.pre_start + ahead}} + _row, _idx = (_row + {{ahead}}) * {{wiring.post}} + _k;
                {{parts.body()}}
            }
            {% endfor %}
        }
    }
    {% endif %}
{% endblock %}
