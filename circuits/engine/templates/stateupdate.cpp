{# USES_VARIABLES { N } #}
{# ALLOWS_SCALAR_WRITE #}
{% extends 'common_group.cpp' %}

{% block maincode %}
    {% import 'loop_parts.cpp' as parts with context %}
    {{scalar_code|join("\n")}}
    {{parts.draw(parts.size())}}
    {% if not wiring %}
    const int _size = {{parts.size()}};
    for (int _idx = 0; _idx < _size; _idx++) {
        {{parts.body()}}
    }
    {% else %}
    {% set skipping = promise and not draws %}
    {% set length = run if skipping else wiring.post %}
    for (int _block = 0; _block < {{wiring.blocks}}; _block++)
    for (int _row = _block * {{wiring.pre}}; _row < (_block + 1) * {{wiring.pre}}; _row++)
    for (int _start = 0; _start < {{wiring.post}}; _start += {{length}}) {
        const int _pre = {{wiring.pre_start}} + _row, _first = _row * {{wiring.post}} + _start;
        {% if skipping %}
        auto& _is_zero = _pruned[_first / {{length}}];
        if (_is_zero{% if promise.waking %} & !_is_nonzero({{get_array_name(owner.source.variables[promise.waking])}}[_pre]){% endif %}) continue;
        {% endif %}
        // Unrolled whole before the vectoriser sees it, a short loop would stay scalar.
        #pragma GCC unroll {{[1, [length // 4, 4]|min]|max}}
        for (int _k = 0; _k < {{length}}; _k++) {
            const int _post = {{wiring.post_start}} + _block * {{wiring.post}} + _start + _k;
            const int _idx = _first + _k;
            {{parts.body()}}
        }
        {% if skipping %}
        _is_zero = {{promise.floor}} == 0 && _all_zero<{{length}}>({{get_array_name(variables[promise.weight])}} + _first);
        {% endif %}
    }
    {% endif %}
{% endblock %}
