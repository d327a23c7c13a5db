"""Arranges the values of Brian2's statements into the bodies of loops over cells or synapses.

A loop over cells is split into several: one for each function that is costly or cannot be
vectorised, one for each flag, and one for the rest.
"""

from collections.abc import Mapping

from perceptlab.circuits.engine.values import VALUE_NAME, Values


class Body(Values):
    """The statements of one Brian2 object. Templates ask it for their C++."""

    def scalar_code(self) -> str:
        """What comes before the loops."""
        scalars = [name for name, value in self._values.items() if value.is_scalar]
        stores = map(self._store, self._written_once)
        return "\n".join([*self._lines(scalars, {}), *stores, *self._tables.values()])

    def code(self, given: Mapping[str, str] | None = None, masked: bool = True) -> str:
        """All statements for the element `_idx`, which is the `_nth` to draw random numbers.

        `given` has code to use in place of reading some variables. Without `masked`, the last
        statement, `w *= int(i != j)`, is left to the caller.
        """
        stores = {name: self._store(name) for name in self._written}
        if self._is_masked and not masked:
            stores["w"] = f"{self._element('w')} = {self._versions['w'][-2]};"
        return "\n".join([*self._lines(self._for_each_element(), given or {}), *stores.values()])

    def own_arrays(self) -> list[str]:
        """The arrays of real numbers that are read at `_idx`."""
        read = [value.variable for value in self._values.values() if value.ctype == "double"]
        own = [self._variables[name] for name in read if name and self._indices[name] == "_idx"]
        return [self._generator.get_array_name(variable) for variable in own]

    def drawing(self, number: int, given: Mapping[str, str]) -> str:
        """The code that makes one of `draws` for an element."""
        call = str(self.draws[number].value)
        lines = self._lines(self._needed_for([call]), given)
        return "\n".join([*lines, f"_draws[{number} * _draw_count + _nth] = {call};"])

    def passes(self, given: Mapping[str, str], result: str = "") -> tuple[list[str], list[str]]:
        """Declarations of arrays, and the bodies of loops that do the work of `code` in turn.

        Each loop takes the same run of elements, of which `_idx` is the `_k`th. `result` is a
        further statement, for the last loop.
        """
        if not self.is_local:
            return [], [f"{self.code(given)}\n{result}"]
        stores = {name: self._store(name) for name in self._written}
        flags = [stores.pop(name) for name in self._written if self._variables[name].is_boolean]
        alone = [
            name
            for name in self._for_each_element()
            if self._values[name].has_own_loop and self._values[name].variable not in given
        ]
        work = [([name], "") for name in alone]
        main = "\n".join([*stores.values(), result])
        work.append((VALUE_NAME.findall("\n".join([main, *flags])), main))
        work += [(VALUE_NAME.findall(store), store) for store in flags]

        home: dict[str, list[str]] = {}  # the loop in which each value was worked out
        arrays, loops = {}, []
        for wanted, end in work:
            lines: list[str] = []
            for name in self._needed_for(wanted, home):
                value = self._values[name]
                if name not in home:
                    lines += self._lines([name], given)
                    if name in alone or not value.variable:  # reading it again costs nothing
                        home[name] = lines
                    continue
                if name not in arrays:
                    arrays[name] = f"alignas(64) {value.ctype} _all{name}[_RUN];"
                    home[name].append(f"_all{name}[_k] = {name};")
                lines.append(f"const {value.ctype} {name} = _all{name}[_k];")
            lines.append(end)
            loops.append(lines)
        return list(arrays.values()), ["\n".join(lines) for lines in loops]

    def _for_each_element(self) -> list[str]:
        ahead = {draw.value for draw in self.draws}
        return [n for n, value in self._values.items() if not value.is_scalar and n not in ahead]

    def _element(self, name: str) -> str:
        index = self._indices[name]
        place = index if index in ("_idx", "0") else self.value_of(index)
        return f"{self._generator.get_array_name(self._variables[name])}[{place}]"

    def _store(self, name: str) -> str:
        return f"{self._element(name)} = {self.value_of(name)};"
