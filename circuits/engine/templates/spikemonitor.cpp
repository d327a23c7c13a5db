{# USES_VARIABLES { N, _clock_t, count, _source_start, _source_stop } #}
{% extends 'common_group.cpp' %}

{% block maincode %}
    {% import 'loop_parts.cpp' as parts with context %}
    {% set start, stop = variables._source_start.value, variables._source_stop.value %}
    const Events _events({{get_array_name(eventspace_variable)}}, {{eventspace_variable.size - 1}}, {{start}}, {{stop}});
    {{body.scalar_code()}}
    {% set record %}
        {% for name, variable in record_variables|dictsort %}
        {{get_array_name(variable)}}[{{N}}] = {{body.value_of("_to_record_" ~ name)}};
        {% endfor %}
        {{N}}++;
        {{count}}[_idx - {{start}}]++;
    {% endset %}
    {% call(code) parts.draw_and_run("_events.count()", record) %}
    for (const int _idx : _events) { {{code}} }
    {% endcall %}
{% endblock %}
