{# USES_VARIABLES { N } #}
{% extends 'common_group.cpp' %}

{% block maincode %}
    {% import 'loop_parts.cpp' as parts with context %}
    const Events _events({{get_array_name(eventspace_variable)}}, N, 0, N);
    {{scalar_code|join("\n")}}
    {{parts.draw("_events.count()")}}
    for (const int _idx : _events) {
        {{parts.body()}}
    }
{% endblock %}
