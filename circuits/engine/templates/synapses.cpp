{% extends 'common_group.cpp' %}

{% block maincode %}
    {% import 'loop_parts.cpp' as parts with context %}
    {% set space = pathway.source.variables[pathway.eventspace_name] %}
    {% set near, far = ('pre', 'post') if pathway.prepost == 'pre' else ('post', 'pre') %}
    const Events _events({{get_array_name(space)}}, {{space.size - 1}}, {{pathway.source.start}}, {{pathway.source.stop}});
    Queue& _queue = _context.queues[%QUEUE%];
    {% if wiring %}
    if (!_queue.starts) {  // without delays, blocks need no queue
        if (!_events.count()) return;
        {{body.scalar_code()}}
        {% call(code) parts.draw_and_run("(size_t)_events.count() * %d" % wiring[far]) %}
        for (const int64_t _{{near}} : _events) {
            const int64_t _block = (_{{near}} - {{wiring[near + "_start"]}}) / {{wiring[near]}};
            for (int64_t _k = 0; _k < {{wiring[far]}}; _k++) {
                const int64_t _{{far}} = {{wiring[far + "_start"]}} + _block * {{wiring[far]}} + _k;
                const int64_t _idx = (_pre - {{wiring.pre_start}} - _block) * {{wiring.post}} + _post - {{wiring.post_start}};
                {{code}}
            }
        }
        {% endcall %}
        return;
    }
    {% endif %}
    if (_events.count()) _queue.push(_events, {{pathway.source.start}});
    if (const std::vector<Span>& _due = _queue.ring[_queue.now]; !_due.empty()) {
        const int32_t* const __restrict _synapses = _queue.synapses;
        const int32_t* const __restrict _far_ends = _queue.far_ends;
        {{body.scalar_code()}}
        {% if body.own_arrays() %}
        const size_t _count = _queue.list_due(), _stride = _queue.listed.size() / 3;
        const int32_t* const __restrict _listed = _queue.listed.data();
        {% call(code) parts.draw_and_run("_count") %}
        for (size_t _k = 0; _k < _count; _k++) {
            {% for array in body.own_arrays() %}
            __builtin_prefetch({{array}} + _listed[_k + 16]);
            {% endfor %}
            const int64_t _idx = _listed[_k], _{{far}} = _listed[_stride + _k], _{{near}} = _listed[2 * _stride + _k];
            {{code}}
        }
        {% endcall %}
        {% else %}
        {% call(code) parts.draw_and_run("_queue.count_due()") %}
        for (const Span _span : _due)
            for (int64_t _k = _span.first; _k < _span.last; _k++) {
                const int64_t _idx = _synapses[_k], _{{near}} = _span.cell, _{{far}} = _far_ends[_k];
                {{code}}
            }
        {% endcall %}
        {% endif %}
    }
    _queue.advance();
{% endblock %}
