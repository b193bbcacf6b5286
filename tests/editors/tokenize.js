// Run in the extension's folder. Prints each token of standard input with its scope, by the engine that VS Code uses.
const { readFileSync } = require("node:fs");
const installed = require("node:module").createRequire(`${process.cwd()}/`);
const oniguruma = installed("vscode-oniguruma");
const textmate = installed("vscode-textmate");

async function main() {
  await oniguruma.loadWASM(readFileSync(installed.resolve("vscode-oniguruma/release/onig.wasm")));
  const [{ path, scopeName }] = installed("./package.json").contributes.grammars;
  const registry = new textmate.Registry({
    onigLib: Promise.resolve(oniguruma),
    loadGrammar: async () => textmate.parseRawGrammar(readFileSync(path, "utf8"), path),
  });
  const grammar = await registry.loadGrammar(scopeName);
  const found = [];
  let state = textmate.INITIAL;
  for (const line of readFileSync(0, "utf8").split("\n")) {
    const { tokens, ruleStack } = grammar.tokenizeLine(line, state);
    state = ruleStack;
    found.push(...tokens.map((token) => [line.slice(token.startIndex, token.endIndex), token.scopes.at(-1)]));
  }
  console.log(JSON.stringify(found));
}

main();
