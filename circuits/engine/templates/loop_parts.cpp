{# The parts that the loops share. `body` is a `Body` of statements.py. #}
{% set given = {"_synaptic_pre": "_pre", "_synaptic_post": "_post"} if wiring or pathway is defined else {} %}

{% macro size() %}{{N if N is defined else variables["N"].value}}{% endmacro %}

{# The statements for the element `_idx`, or other code for it. #}
{% macro element(code, nth="_idx") %}
    const int _vectorisation_idx = _idx;
    {{"const size_t _nth = %s;" % nth if body.draws else ""}}
    {{code}}
{% endmacro %}
{% macro statements() %}{{element(body.code(given))}}{% endmacro %}

{# Random numbers for `count` elements. The caller is a loop over those. #}
{% macro draw(count) %}
    {% if body.draws %}
    const size_t _draw_count = {{count}};
    double* const __restrict _draws = _context.room_for({{body.draws|length}} * _draw_count);
    size_t _turn;
    {% for draw in body.draws %}
    {% set drawn = "_draws + %d * _draw_count" % loop.index0 %}
    {% if draw.value %}
    _turn = 0;
    {{caller(element(body.drawing(loop.index0, given), "_turn++"))}}
    {% endif %}
    {% if draw.fill and draw.value %}
    _where_flagged({{drawn}}, _draw_count, [&](double* _to, size_t _wanted) { _context.draws->{{draw.fill % "_to, _wanted"}}; });
    {% elif draw.fill %}
    _context.draws->{{draw.fill % (drawn ~ ", _draw_count")}};
    {% endif %}
    {% endfor %}
    _turn = 0;
    {% endif %}
{% endmacro %}

{# The same, and then the statements and `end` in the caller's loop. #}
{% macro draw_and_run(count, end="") %}
    {% set each = caller %}
    {% call(code) draw(count) %}{{each(code)}}{% endcall %}
    {{each(element(body.code(given) ~ "\n" ~ end, "_turn++"))}}
{% endmacro %}

{# A loop over all cells or synapses. #}
{% macro for_all(code) %}
    for (int64_t _idx = 0, _size = {{size()}}; _idx < _size; _idx++) {
        {% if wiring %}
        const int64_t _pre = {{wiring.pre_start}} + _idx / {{wiring.post}};
        const int64_t _post = {{wiring.post_start}} + _idx / {{wiring.pre * wiring.post}} * {{wiring.post}} + _idx % {{wiring.post}};
        {% endif %}
        {{code}}
    }
{% endmacro %}
{% macro draw_for_all() %}{% call(code) draw(size()) %}{{for_all(code)}}{% endcall %}{% endmacro %}

{# The statements for `_length` elements from `_start` on, of which there are at most `_RUN`. #}
{% macro in_passes(given={}, result="") %}
    {% set arrays, passes = body.passes(given, result) %}
    {{arrays|join("\n")}}
    {% for code in passes %}
    for (int64_t _k = 0; _k < _length; _k++) {
        const int64_t _idx = _start + _k;
        {{element(code)}}
    }
    {% endfor %}
{% endmacro %}

{% macro vectorised(length, most) %}_{{"LONG" if length >= 32 else "SHORT"}}_LOOP({{[1, [length // 4, most]|min]|max}}){% endmacro %}

{# Some systems give a thread only half a megabyte of stack. #}
{% macro room(kind, name, length) %}{{"static thread_local " if length > 8192 else ""}}{{kind}} {{name}}[{{length}}];{% endmacro %}
