{% extends 'common_group.cpp' %}

{% block maincode %}
    {% import 'loop_parts.cpp' as parts with context %}
    {% set space = pathway.source.variables[pathway.eventspace_name] %}
    const Events _events({{get_array_name(space)}}, {{space.size - 1}}, {{pathway.source.start}}, {{pathway.source.stop}});
    Queue& _queue = _context.queues[%QUEUE%];
    {% set near, far = ('pre', 'post') if pathway.prepost == 'pre' else ('post', 'pre') %}
    {# Without delays, events need no queue. #}
    {% if wiring %}
    if (!_queue.starts) {
        if (!_events.count()) return;
        {{scalar_code|join("\n")}}
        {{parts.draw("(size_t)_events.count() * %d" % wiring[far])}}
        for (const int _{{near}} : _events) {
            const int _block = (_{{near}} - {{wiring[near + "_start"]}}) / {{wiring[near]}};
            for (int _k = 0; _k < {{wiring[far]}}; _k++) {
                const int _{{far}} = {{wiring[far + "_start"]}} + _block * {{wiring[far]}} + _k;
                const int _idx = (_pre - {{wiring.pre_start}} - _block) * {{wiring.post}} + _post - {{wiring.post_start}};
                {{parts.body()}}
            }
        }
        return;
    }
    {% else %}
    {% macro end(side) %}{{get_array_name(pathway.synapses.variables["_synaptic_" ~ side])}}[_idx]{% endmacro %}
    if (_queue.far_ends) {
        if (!_events.count()) return;
        const auto _first = [&](int _cell) { return _queue.runs[_queue.starts[_cell - {{pathway.source.start}}]]; };
        size_t _due = 0;
        for (const int _cell : _events) _due += _first(_cell + 1) - _first(_cell);
        if (!_due) return;
        {{scalar_code|join("\n")}}
        {{parts.draw("_due")}}
        for (const int _near : _events)
            for (int _k = _first(_near), _last = _first(_near + 1); _k < _last; _k++) {
                const int _idx = _queue.synapses[_k], _far = _queue.far_ends[_k];
                {{parts.body()|replace(end(near), "_near")|replace(end(far), "_far")}}
            }
        return;
    }
    {% endif %}
    const std::vector<int32_t>& _due = _queue.push(_events, {{pathway.source.start}});
    if (!_due.empty()) {
        {{scalar_code|join("\n")}}
        {{parts.draw("_due.size()")}}
        for (const int _idx : _due) {
            {{parts.ends()}}
            {{parts.body()}}
        }
    }
    _queue.advance();
{% endblock %}
