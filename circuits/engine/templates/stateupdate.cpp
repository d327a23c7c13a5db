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
    {% elif prunes and not draws %}
    {% include 'pruned_rows.cpp' %}
    {% else %}
    {% include 'dense_rows.cpp' %}
    {% endif %}
{% endblock %}
