package console

const sampleFiles = `cat > slugify.py <<'EOF'
import re

def slugify(title: str) -> str:
    """Turn a title into a slug for a URL."""
    return "-".join(re.findall(r"[a-z0-9]+", title.lower()))
EOF
cat > slugify.jsonl <<'EOF'
{"input": {"title": "Hello, World!"}, "expected": "hello-world"}
{"input": {"title": "  Top 10  tips "}, "expected": "top-10-tips"}
EOF
`

// sample is a script for a shell, which writes a tool and its cases, and ships them to the visit's scope.
func (v *visit) sample() string {
	return sampleFiles + v.Command("ship", "slugify.py", "--cases", "slugify.jsonl")
}
