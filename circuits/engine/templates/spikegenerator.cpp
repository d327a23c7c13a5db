{# USES_VARIABLES { _spikespace, neuron_index, _timebins, _period_bins, _lastindex, t_in_timesteps, N } #}
{% extends 'common_group.cpp' %}

{% block maincode %}
    const int32_t _bin = {{_period_bins}} > 0 ? {{t_in_timesteps}} % {{_period_bins}} : {{t_in_timesteps}};
    auto& _next = {{_lastindex}};
    if ({{_period_bins}} > 0 && _next > 0 && {{_timebins}}[_next - 1] >= _bin) _next = 0;
    int _count = 0;
    while (_next < *_spike_counts && {{_timebins}}[_next] <= _bin)
        {{_spikespace}}[_count++] = {{neuron_index}}[_next++];
    {{_spikespace}}[{{variables.N.value}}] = _count;
{% endblock %}
