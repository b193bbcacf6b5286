// Starts `vibe lsp`, and runs `vibe` on the open file. All knowledge of the language is in the server.
const { execFile } = require("node:child_process");
const { homedir } = require("node:os");
const { dirname } = require("node:path");
const { promisify } = require("node:util");
const vscode = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

let client;
let watcher;
let restarts = Promise.resolve();

/** The command, once it has answered. Else the user is told what to do. */
async function findVibe() {
  const command = vscode.workspace.getConfiguration("vibe").get("path") || "vibe";
  try {
    await promisify(execFile)(command, ["--version"], { cwd: homedir(), timeout: 30_000 });
    return command;
  } catch (error) {
    const cause = error.code === "ENOENT" ? "was not found" : `does not start (${error.message.trim()})`;
    const message = `The command "${command}" ${cause}. Install vibelang, or set vibe.path to where vibe is.`;
    vscode.window.showErrorMessage(message, "Open Settings", "Try Again").then((choice) => {
      if (choice === "Open Settings") vscode.commands.executeCommand("workbench.action.openSettings", "vibe.path");
      if (choice === "Try Again") restart();
    });
  }
}

async function start() {
  const command = await findVibe();
  if (!command) return;
  const server = { command, args: ["lsp"], options: { cwd: homedir() } };
  const documentSelector = ["file", "untitled"].map((scheme) => ({ scheme, language: "vibe" }));
  client = new LanguageClient("vibe", "Vibefile", server, { documentSelector, synchronize: { fileEvents: watcher } });
  client.registerFeature({
    // The server may then reopen the list of completions, after a folder or inside new quotes.
    fillClientCapabilities: (wishes) => (wishes.experimental = { ...wishes.experimental, triggerSuggest: true }),
    initialize() {},
    getState: () => ({ kind: "static" }),
    clear() {},
  });
  await client.start();
}

async function stop() {
  const running = client;
  client = undefined;
  if (running?.isRunning()) await running.dispose();
}

function restart() {
  restarts = restarts.then(stop).then(start).catch(console.error);
  return restarts;
}

async function runOnFile(verb, uri) {
  const document = uri ? await vscode.workspace.openTextDocument(uri) : vscode.window.activeTextEditor?.document;
  if (!vscode.workspace.isTrusted) {
    return refuse(`Trust this workspace first: vibe ${verb} runs the commands in the file.`);
  }
  if (document?.languageId !== "vibe" || document.uri.scheme !== "file") {
    return refuse("Open a Vibefile that is saved on disk first.");
  }
  const path = document.uri.fsPath;
  if (path.includes("${")) {
    return refuse(`VS Code would read the "\${" in this file's path as a variable. Use vibe ${verb} in a terminal.`);
  }
  const command = await findVibe();
  if (!command || (document.isDirty && !(await document.save()))) return;
  // A process, with no shell between: the file's name stays text.
  const execution = new vscode.ProcessExecution(command, [verb, path], { cwd: dirname(path) });
  const scope = vscode.workspace.getWorkspaceFolder(document.uri) ?? vscode.TaskScope.Workspace;
  const task = new vscode.Task({ type: "process" }, scope, verb, "vibe", execution, []);
  task.presentationOptions = { clear: true };
  await vscode.tasks.executeTask(task);
}

function refuse(message) {
  vscode.window.showErrorMessage(message);
}

function activate(context) {
  watcher = vscode.workspace.createFileSystemWatcher("**/*");
  context.subscriptions.push(
    watcher,
    vscode.commands.registerCommand("vibe.run", (uri) => runOnFile("run", uri)),
    vscode.commands.registerCommand("vibe.verify", (uri) => runOnFile("verify", uri)),
    vscode.commands.registerCommand("vibe.restart", restart),
    vscode.workspace.onDidChangeConfiguration((change) => change.affectsConfiguration("vibe.path") && restart()),
  );
  return restart();
}

module.exports = { activate, deactivate: stop };
