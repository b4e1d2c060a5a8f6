// A request as a curl command and as a Python script. Users' text is quoted for each language.

const shellWord = (text) => `'${text.replaceAll("'", "'\\''")}'`;

export function asCurl(url, request, needsKey) {
  const key = needsKey ? ['-H "Authorization: Bearer $OPE_API_KEY"'] : [];
  const body = `-d ${shellWord(JSON.stringify(request, null, 2))}`;
  return [`curl -sS ${shellWord(url)}`, ...key, "-H 'Content-Type: application/json'", body].join(
    " \\\n  ",
  );
}

function literal(value, indent = "") {
  if (value === null || typeof value === "boolean")
    return { null: "None", true: "True", false: "False" }[value];
  if (typeof value !== "object") return JSON.stringify(value);
  if (Array.isArray(value)) return `[${value.map((each) => literal(each)).join(", ")}]`;
  const inner = `${indent}    `;
  const lines = Object.entries(value).map(
    ([name, each]) => `${inner}${literal(name)}: ${literal(each, inner)},\n`,
  );
  return lines.length ? `{\n${lines.join("")}${indent}}` : "{}";
}

export function asPython(url, request, needsKey) {
  return [
    ...(needsKey ? ["import os", ""] : []),
    "import httpx",
    "",
    `request = ${literal(request)}`,
    ...(needsKey
      ? ['headers = {"Authorization": f"Bearer {os.environ[\'OPE_API_KEY\']}".encode()}']
      : []),
    `reply = httpx.post(${literal(url)}, json=request, ${needsKey ? "headers=headers, " : ""}timeout=600)`,
    "print(reply.text)",
  ].join("\n");
}
