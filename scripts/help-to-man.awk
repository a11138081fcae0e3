# Turns a command's --help into man macros. The help has usage lines, prose, options whose
# descriptions follow two spaces or start on the next line, and examples.

function escaped(text) {
    gsub(/\\/, "\\e", text)
    gsub(/-/, "\\-", text)
    gsub(/'/, "\\(aq", text)
    sub(/^ +/, "", text)
    return "\\&" text
}

function enter(kind, macros) {
    if (block == "example")
        print ".EE\n.RE"
    block = kind
    if (macros)
        print macros
}

/^$/ { enter(""); next }

sub(/^Usage: /, "") { enter("usage", ".PP") }
block == "usage" && /^ *ucprof / { print "\\fB" escaped($0) "\\fR\n.br"; next }

sub(/^Examples?: */, "") { enter("example", ".PP\nExample:\n.RS\n.EX") }
block == "example" { print escaped($0); next }

/^  -/ {
    enter("option", ".TP")
    sub(/^ +/, "")
    gap = index($0 "  ", "  ")
    print "\\fB" escaped(substr($0, 1, gap - 1)) "\\fR"
    if (gap <= length($0))
        print escaped(substr($0, gap))
    next
}

block != "prose" && !(block == "option" && /^ /) { enter("prose", ".PP") }
{ print escaped($0) }

END { enter("") }
