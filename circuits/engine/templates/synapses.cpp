{% extends 'common_group.cpp' %}

{% block maincode %}
    {% import 'loop_parts.cpp' as parts with context %}
    {% set space = pathway.source.variables[pathway.eventspace_name] %}
    const Events _events({{get_array_name(space)}}, {{space.size - 1}}, {{pathway.source.start}}, {{pathway.source.stop}});
    Queue& _queue = _context.queues[%QUEUE%];
    {% if wiring %}
    {% set near, far = ('pre', 'post') if pathway.prepost == 'pre' else ('post', 'pre') %}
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
