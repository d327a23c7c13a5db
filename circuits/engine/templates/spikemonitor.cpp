{# USES_VARIABLES { N, _clock_t, count, _source_start, _source_stop } #}
{% extends 'common_group.cpp' %}

{% block maincode %}
    {% import 'loop_parts.cpp' as parts with context %}
    const Events _events({{get_array_name(eventspace_variable)}}, {{eventspace_variable.size - 1}}, _source_start, _source_stop);
    {{scalar_code|join("\n")}}
    for (const int _idx : _events) {
        {{parts.body()}}
        {% for name, variable in record_variables|dictsort %}
        {{get_array_name(variable)}}[{{N}}] = _to_record_{{name}};
        {% endfor %}
        {{N}}++;
        {{count}}[_idx - _source_start]++;
    }
{% endblock %}
