{# USES_VARIABLES { N, t, rate, _clock_t, _clock_dt, _spikespace, _num_source_neurons, _source_start, _source_stop } #}
{% extends 'common_group.cpp' %}

{% block maincode %}
    const Events _events({{_spikespace}}, {{variables._spikespace.size - 1}}, {{variables._source_start.value}}, {{variables._source_stop.value}});
    {{t}}[{{N}}] = {{_clock_t}};
    {{rate}}[{{N}}] = 1.0 * _events.count() / {{_clock_dt}} / {{variables._num_source_neurons.value}};
    {{N}}++;
{% endblock %}
