{# USES_VARIABLES { N } #}
{# ALLOWS_SCALAR_WRITE #}
{% extends 'common_group.cpp' %}

{% block maincode %}
    {% import 'loop_parts.cpp' as parts with context %}
    {{body.scalar_code()}}
    {{parts.draw_for_all()}}
    {% if not wiring %}
    constexpr int64_t _RUN = 256;
    for (int64_t _start = 0, _size = {{parts.size()}}; _start < _size; _start += _RUN) {
        const int64_t _length = std::min(_RUN, _size - _start);
        {{parts.in_passes()}}
    }
    {% elif prunes and not body.draws %}
    {% include 'pruned_rows.cpp' %}
    {% else %}
    {% include 'dense_rows.cpp' %}
    {% endif %}
{% endblock %}
