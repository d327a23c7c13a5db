{% extends 'common_group.cpp' %}

{% block maincode %}
    {% import 'loop_parts.cpp' as parts with context %}
    {% set size = eventspace_variable.size - 1 %}
    const Events _events({{get_array_name(eventspace_variable)}}, {{size}}, 0, {{size}});
    {{body.scalar_code()}}
    {% call(code) parts.draw_and_run("_events.count()") %}
    for (const int _idx : _events) { {{code}} }
    {% endcall %}
{% endblock %}
