{# An update of synapses in blocks, which promises to leave pruned weights alone. #}
{% set per_row, total = wiring.post // run, wiring.blocks * wiring.pre * wiring.post // run %}
{% set waking = update.waking and get_array_name(owner.source.variables[update.waking]) %}
{% set weights = get_array_name(variables["w"]) %}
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
        {{parts.vectorised(run, 18 if run > 32 else 8)}}
        for (int64_t _k = 0; _k < {{run}}; _k++) {
            const int64_t _post = {{wiring.post_start}} + _block * {{wiring.post}} + _start + _k;
            const int64_t _idx = _first + _k;
            {# With the zero written in, what depends on the target alone leaves the loop. #}
            {% set asleep = {update.waking ~ "_pre": "0"} if waking and loop.first else {} %}
            {{parts.element(body.code(dict(parts.given, **asleep), not spares_itself))}}
        }
        {% if spares_itself %}
        if ((uint64_t)(_row - _start) < {{run}}) {{weights}}[_first + _row - _start] *= 0;
        {% endif %}
        const bool _is_zero = {{body.value_of(update.bounds[0])}} == 0 && _all_zero<{{run}}>({{weights}} + _first);
        _live = (_live & ~(1ULL << _bit)) | (uint64_t)!_is_zero << _bit;
    }
    {% endfor %}
    _unpruned[_group / 64] = _live;
}
