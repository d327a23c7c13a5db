{# The update that waits: see postponing.py. #}
{% set arguments = kernels[late.number].arguments %}
{% macro input(type, slot, n) -%}
({{type}}*)c.arrays[{{"%d] + %d * " % late.copies[slot] ~ n if slot in late.copies else "%d]" % slot}}
{%- endmacro %}
void catch_up(Context& c, int64_t rows) {
    for (; c.waiting && c.caught_up < std::min<int64_t>(rows, {{late.rows}}); c.caught_up += {{late.rows_at_a_time}})
        for (int n = 0; n < c.waiting; n++) {
            runner{{late.number}}::run(c{% for type, slot in arguments %}, {{input(type, slot, "n")}}{% endfor %});
            c.has_run[{{late.number}}] = true;
        }
    if (c.caught_up == {{late.rows}}) c.caught_up = c.waiting = 0;
}

void postpone(Context& c) {
    {%- for type, slot in arguments if slot in late.copies %}
    std::copy_n(({{type}}*)c.arrays[{{slot}}], {{late.copies[slot][1]}}, {{input(type, slot, "c.waiting")}});
    {%- endfor %}
    if (++c.waiting == {{late.most}}) catch_up(c);
}
