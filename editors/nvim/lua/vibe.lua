-- Attaches `vibe lsp` to a buffer. One server serves every project: it finds the root of each file itself.
local M = {}

local client_id

local function config(command)
  return { name = "vibe", cmd = { command, "lsp" }, root_dir = vim.fn.getcwd() }
end

local function attach_before_0_8(command)
  if not (client_id and vim.lsp.get_client_by_id(client_id)) then
    client_id = vim.lsp.start_client(config(command))
  end
  vim.lsp.buf_attach_client(0, client_id)
  vim.bo.omnifunc = "v:lua.vim.lsp.omnifunc"
end

function M.attach()
  local command = vim.g.vibe_command or "vibe"
  if vim.fn.executable(command) == 0 then
    local message = "vibe: `%s` was not found. Install vibelang, or set g:vibe_command to the path of `vibe`."
    vim.notify_once(message:format(command), vim.log.levels.WARN)
  elseif vim.lsp.start then
    vim.lsp.start(config(command), {
      reuse_client = function(client)
        return client.name == "vibe"
      end,
    })
  else
    attach_before_0_8(command)
  end
end

return M
