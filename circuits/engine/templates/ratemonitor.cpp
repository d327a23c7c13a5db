{# USES_VARIABLES { N, t, rate, _clock_t, _clock_dt, _spikespace, _num_source_neurons, _source_start, _source_stop } #}
{% extends 'common_group.cpp' %}

{% block maincode %}
    const Events _events({{_spikespace}}, {{variables._spikespace.size - 1}}, _source_start, _source_stop);
    {{t}}[{{N}}] = {{_clock_t}};
    {{rate}}[{{N}}] = 1.0 * _events.count() / {{_clock_dt}} / _num_source_neurons;
    {{N}}++;
{% endblock %}
