#include "analysis/symbols/debug_info.h"

#include "analysis/symbols/symbol_name.h"

#include <dwarf.h>

enum {
    DEPTH_MAX = 128
};

/* Clang writes no address index, so every unit is asked. */
static bool find_unit(Dwarf *dwarf, uint64_t address, Dwarf_Die *unit, Dwarf_Die *split_unit)
{
    Dwarf_CU *cursor = NULL;
    while (dwarf_get_units(dwarf, cursor, &cursor, NULL, NULL, unit, NULL) == 0)
        if (dwarf_haspc(unit, address) == 1)
            return dwarf_cu_info(cursor, NULL, NULL, NULL, split_unit, NULL, NULL, NULL) == 0;
    return false;
}

static const char *text_attribute(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static bool is_fortran(Dwarf_Die *unit)
{
    int language = dwarf_srclang(unit);
    return language == DW_LANG_Fortran77 || language == DW_LANG_Fortran90 ||
           language == DW_LANG_Fortran95 || language == DW_LANG_Fortran03 ||
           language == DW_LANG_Fortran08;
}

static void find_line(Dwarf_Die *unit, uint64_t address, bool first, struct debug_place *place)
{
    Dwarf_Lines *lines;
    size_t count;
    if (dwarf_getsrclines(unit, &lines, &count) != 0)
        return;
    Dwarf_Line *found = dwarf_getsrc_die(unit, address);
    for (size_t i = 0; first && i < count; i++) {
        Dwarf_Line *line = dwarf_onesrcline(lines, i);
        Dwarf_Addr start;
        bool ends_sequence;
        if (dwarf_lineaddr(line, &start) == 0 && start == address &&
            dwarf_lineendsequence(line, &ends_sequence) == 0 && !ends_sequence) {
            found = line;
            break;
        }
    }
    int number;
    if (found && dwarf_lineno(found, &number) == 0 && number > 0) {
        place->file = dwarf_linesrc(found, NULL, NULL);
        place->line = number;
    }
}

static const char *source_function_name(Dwarf_Die *die, bool fortran)
{
    int tag = dwarf_tag(die);
    if (tag != DW_TAG_subprogram && tag != DW_TAG_inlined_subroutine)
        return NULL;
    const char *name = fortran ? NULL : text_attribute(die, DW_AT_linkage_name);
    name = name ? name : dwarf_diename(die);
    return name && !symbol_is_outlined(name) ? name : NULL;
}

/* GCC lists a body among the children of its source function, whose own code lies elsewhere. So
 * this looks inside every entry, and not only inside those that cover the address. */
static bool find_function(Dwarf_Die *parent, uint64_t address, unsigned depth,
                          struct debug_place *place)
{
    Dwarf_Die die;
    if (depth > DEPTH_MAX || dwarf_child(parent, &die) != 0)
        return false;
    do {
        if (find_function(&die, address, depth + 1, place) || dwarf_haspc(&die, address) == 1) {
            if (!place->function)
                place->function = source_function_name(&die, place->fortran);
            return true;
        }
    } while (dwarf_siblingof(&die, &die) == 0);
    return false;
}

static struct debug_place find_place(Dwarf *dwarf, uint64_t address, bool first_line)
{
    struct debug_place place = {0};
    Dwarf_Die unit, split_unit;
    if (!dwarf || !find_unit(dwarf, address, &unit, &split_unit))
        return place;
    Dwarf_Die *entries = split_unit.addr ? &split_unit : &unit;
    place.unit = dwarf_dieoffset(&unit);
    place.fortran = is_fortran(entries);
    place.folder = text_attribute(&unit, DW_AT_comp_dir);
    find_line(&unit, address, first_line, &place);
    find_function(entries, address, 0, &place);
    return place;
}

struct debug_place debug_place_at(Dwarf *dwarf, uint64_t address)
{
    return find_place(dwarf, address, true);
}

struct debug_place debug_place_of_instruction(Dwarf *dwarf, uint64_t address)
{
    return find_place(dwarf, address, false);
}
