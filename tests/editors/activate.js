// Run in the extension's folder, with the value of `vibe.path` and a file. It stands in for the few calls
// that the extension makes to VS Code, and prints them.
const Module = require("node:module");

const [command, file] = process.argv.slice(2);
const seen = { errors: [], tasks: [], servers: [], saved: 0 };
const commands = {};
const document = { languageId: "vibe", uri: { scheme: "file", fsPath: file }, isDirty: true, save: () => ++seen.saved };
const standIns = {
  vscode: {
    commands: { registerCommand: (name, action) => (commands[name] = action) },
    window: { activeTextEditor: { document }, showErrorMessage: async (message) => seen.errors.push(message) },
    workspace: {
      isTrusted: !process.env.UNTRUSTED,
      getConfiguration: () => ({ get: () => command }),
      getWorkspaceFolder: () => ({}),
      createFileSystemWatcher() {},
      onDidChangeConfiguration() {},
    },
    tasks: { executeTask: ({ execution }) => seen.tasks.push(execution.words) },
    Task: function (definition, scope, name, source, execution) {
      this.execution = execution;
    },
    ProcessExecution: function (program, args) {
      this.words = [program, ...args];
    },
  },
  "vscode-languageclient/node": {
    LanguageClient: function (id, name, server) {
      this.registerFeature = () => {};
      this.start = () => seen.servers.push([server.command, ...server.args]);
    },
  },
};
const load = Module._load;
Module._load = (name, ...rest) => standIns[name] ?? load(name, ...rest);

async function main() {
  await require(process.cwd()).activate({ subscriptions: [] });
  await commands["vibe.run"]();
  await commands["vibe.verify"]();
  console.log(JSON.stringify({ ...seen, commands: Object.keys(commands) }));
}

main();
