{# An update of synapses in blocks, row by row. loops.py says which shortcuts its code allows. #}
{% set quiet_source, quiet_target = idle_without.get("_presynaptic_idx"), idle_without.get("_postsynaptic_idx") %}
{% set reorders = body.is_local and is_long %}
{# Long rows are taken four at a time, which then share what depends on the target alone. #}
{% set together = 4 if reorders and wiring.pre % 4 == 0 and not quiet_source else 1 %}
{% macro synapse(row, masked=true) %}
{
    const int64_t _pre = {{wiring.pre_start}} + {{row}}, _idx = ({{row}}) * {{wiring.post}} + _k;
    const int64_t _post = {{wiring.post_start}} + _block * {{wiring.post}} + _k;
    {{parts.element(body.code(parts.given, masked or not spares_itself))}}
}
{% endmacro %}
{% macro by_rows() %}
for (int64_t _block = 0; _block < {{wiring.blocks}}; _block++)
for (int64_t _n = 0; _n < {{wiring.pre}}; _n += {{together}}) {
    const int64_t _row = _block * {{wiring.pre}} + {{"(_backwards ? %d - _n : _n)" % (wiring.pre - together) if reorders else "_n"}};
    {% if quiet_source %}
    if (_may_skip && {{get_array_name(quiet_source)}}[{{wiring.pre_start}} + _row] == 0) continue;
    {% endif %}
    {{parts.vectorised(wiring.post, 4 // together)}}
    for (int64_t _k = 0; _k < {{wiring.post}}; _k++) {
        {% for ahead in range(together) %}{{synapse("_row + %d" % ahead, false)}}{% endfor %}
    }
    {% for ahead in range(together * spares_itself) %}
    {{get_array_name(variables["w"])}}[(_row + {{ahead}}) * {{wiring.post + 1}}] *= 0;
    {% endfor %}
}
{% endmacro %}
{% if reorders %}
const bool _backwards = !_context.went_backwards;  // it begins with what is still in the cache
_context.went_backwards = _backwards;
{% endif %}
{% if idle_without %}
// Once the weights are within their bounds, a change of zero leaves them as they are.
const bool _may_skip = _context.has_clipped[%RUNNER%] && !*_context.careful;
_context.has_clipped[%RUNNER%] = true;
{% endif %}
{% if quiet_target and not quiet_source and wiring.post % 8 == 0 %}
int _busy = 0;
const auto _is_busy = [&](int64_t _first) { return !_all_zero<8>({{get_array_name(quiet_target)}} + {{wiring.post_start}} + _first); };
for (int64_t _first = 0; _first < {{wiring.blocks * wiring.post}}; _first += 8) _busy += _is_busy(_first);
if (_may_skip && _busy < {{wiring.blocks * wiring.post // 16}}) {
    for (int64_t _block = 0; _block < {{wiring.blocks}}; _block++)
    for (int64_t _first = 0; _first < {{wiring.post}}; _first += 8) {
        if (!_is_busy(_block * {{wiring.post}} + _first)) continue;
        for (int64_t _row = _block * {{wiring.pre}}; _row < (_block + 1) * {{wiring.pre}}; _row++) {
            {{parts.vectorised(8, 1)}}
            for (int64_t _lane = 0; _lane < 8; _lane++) {
                const int64_t _k = _first + _lane;
                {{synapse("_row")}}
            }
        }
    }
    return;
}
{% endif %}
{% if update %}
{% set bounds = body.value_of(update.bounds[0]), body.value_of(update.bounds[1]) %}
if ({{bounds[0]}} == -INFINITY && {{bounds[1]}} == INFINITY) {
    constexpr double {{bounds[0]}} = -INFINITY, {{bounds[1]}} = INFINITY;  // the compiler then drops the clip
    {{by_rows()}}
    return;
}
{% endif %}
{{by_rows()}}
