{# Random numbers for a loop, its body, a synapse's two ends, and a group's size. #}
{% macro draw(count) %}
{% if draws %}
    const size_t _draw_count = {{count}};
    double* const __restrict _draws = _context.room_for({{draws|length}} * _draw_count);
    size_t _nth = 0;
    {% for kind in draws %}
    _context.draws->fill_{{kind}}(_draws + {{loop.index0}} * _draw_count, _draw_count);
    {% endfor %}
{% endif %}
{% endmacro %}
{% macro body(nth="_nth") %}
    const int _vectorisation_idx = _idx;
    {% for kind in draws %}
    const double _drawn{{loop.index0}} = _draws[{{loop.index0}} * _draw_count + {{nth}}];
    {% endfor %}
    {{"_nth++;" if draws else ""}}
    {{vector_code|join("\n")}}
{% endmacro %}
{# The caller then clears the synapse of a cell onto itself. #}
{% macro unmasked() %}{{body()|replace("w *= int_(i != j);", "") if spares_itself else body()}}{% endmacro %}
{% macro ends() %}
    {% if wiring %}
    const int _pre = {{wiring.pre_start}} + _idx / {{wiring.post}};
    const int _post = {{wiring.post_start}} + _idx / {{wiring.pre * wiring.post}} * {{wiring.post}} + _idx % {{wiring.post}};
    {% endif %}
{% endmacro %}
{% macro size() %}{{N if N is defined else "N"}}{% endmacro %}
{% macro vectorised(length, most) %}_{{"LONG" if length >= 32 else "SHORT"}}_LOOP({{[1, [length // 4, most]|min]|max}}){% endmacro %}
{# Some systems give a thread only half a megabyte of stack. #}
{% macro room(kind, name, length) %}{{"static thread_local " if length > 8192 else ""}}{{kind}} {{name}}[{{length}}];{% endmacro %}
