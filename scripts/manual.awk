# Turns an executable's --help into its man page. Needs -v name=... -v version=...
#
# It knows the shapes that help texts have: usage lines, prose, one-word headings, and indented
# entries with two spaces between term and text, which may continue further indented.

function escape(text) {
    gsub(/\\/, "\\e", text)
    gsub(/-/, "\\-", text)
    gsub(/'/, "\\(aq", text)
    gsub(/`/, "\\(ga", text)
    return "\\&" text
}

function emit(text) {
    body = body text "\n"
}

function enter(section) {
    emit(".SH " (heading = section))
    state = "fresh"
}

function prose(text) {
    if (text ~ /^Exit (status|codes):/) {
        sub(/^[^:]*: */, "", text)
        enter("EXIT STATUS")
    } else if (state != "prose" && state != "fresh") {
        emit(".PP")
    }
    if (!summary_ended) summary = summary (summary == "" ? "" : " ") text
    emit(escape(text))
    state = "prose"
}

function entry(text, indent, gap) {
    if (state == "entry" && indent > entry_indent + 2) {
        emit(escape(text))
        return
    }
    gap = match(text, /  +/)
    emit(".TP")
    emit("\\fB" escape(gap ? substr(text, 1, gap - 1) : text) "\\fR")
    emit(gap ? escape(substr(text, gap + RLENGTH)) : "\\&")
    state = "entry"
    entry_indent = indent
}

BEGIN { enter("DESCRIPTION") }

{
    text = $0
    sub(/^ +/, "", text)
    indent = length($0) - length(text)
}

sub(/^Usage: +/, "", text) || (state == "usage" && indent > 0) {
    synopsis = synopsis escape(text) "\n"
    state = "usage"
    next
}

state == "usage" { state = "fresh" }

text == "" {
    summary_ended = summary != ""
    if (state != "fresh") state = "gap"
    next
}

indent == 0 && text ~ /^[A-Z][a-z]+$/ {
    enter(toupper(text))
    next
}

indent == 0 { prose(text); next }

heading == "EXAMPLES" {
    emit(".nf\n" escape(text) "\n.fi")
    state = "gap"
    next
}

{ entry(text, indent) }

END {
    sub(/\.( .*)?$/, "", summary)
    if (synopsis == "" || summary == "") {
        print name " --help needs a Usage: line and a description" >"/dev/stderr"
        exit 1
    }
    printf ".TH %s 1 \"\" \"Warpgauge %s\" \"Warpgauge\"\n.nh\n.ad l\n", toupper(name), version
    printf ".SH NAME\n%s \\- %s\n", name, substr(escape(summary), 3)
    printf ".SH SYNOPSIS\n.nf\n%s.fi\n%s", synopsis, body
    print ".SH SEE ALSO\nThe manual is in share/doc/warpgauge, under the same prefix as this page."
}
