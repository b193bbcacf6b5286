-- Uses the open Vibefile as a person would, and writes what Neovim shows to $OUT/seen.json.
local seen = { filetype = vim.bo.filetype, groups = {} }

local function wait_for(holds)
  assert(vim.wait(60000, holds, 20), "it never happened")
end

local function session()
  for line, text in ipairs(vim.api.nvim_buf_get_lines(0, 0, -1, true)) do
    for column, word in text:gmatch("()(%S+)") do
      seen.groups[word] = vim.fn.synIDattr(vim.fn.synID(line, column + #word - 1, true), "name")
    end
  end
  if vim.env.ONLY_SYNTAX then
    return
  end

  wait_for(function()
    return #vim.diagnostic.get(0) > 0
  end)
  local first = vim.diagnostic.get(0)[1]
  seen.message = first.message
  seen.marked = vim.api.nvim_buf_get_text(0, first.lnum, first.col, first.end_lnum, first.end_col, {})[1]

  vim.cmd([[%s/alow/allow/]])
  wait_for(function()
    return #vim.diagnostic.get(0) == 0
  end)

  vim.fn.search([["app/"]], "ew")
  local line, column = unpack(vim.api.nvim_win_get_cursor(0))
  local params = { textDocument = { uri = vim.uri_from_bufnr(0) }, position = { line = line - 1, character = column } }
  seen.omnifunc = vim.bo.omnifunc
  for _, answer in pairs(vim.lsp.buf_request_sync(0, "textDocument/completion", params, 60000)) do
    seen.completions = vim.tbl_map(function(item)
      return item.label
    end, answer.result.items)
  end
end

local _, failure = pcall(session)
seen.failure = failure
seen.messages = vim.fn.execute("messages")
vim.fn.writefile({ vim.json.encode(seen) }, vim.env.OUT .. "/seen.json")
vim.cmd("qall!")
