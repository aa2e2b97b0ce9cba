# Turns a page of the manual into a shell script. Its `sh` blocks run in order. A block after the words "Save this as"
# is saved under that name. Its `python` blocks run last, as one program.
match($0, /Save this as `[^`]+`/) { name = substr($0, RSTART + 14, RLENGTH - 15) }
/^```/ && kind { if (kind == "file") print "END"; kind = ""; next }
kind == "python" { python = python $0 "\n"; next }
kind == "sh" || kind == "file" { print }
/^```/ && name { kind = "file"; print "cat > " name " <<\\END"; name = ""; next }
/^```/ { kind = substr($0, 4) }
END { if (python) printf "python - <<\\END\n%sEND\n", python }
