autocmd BufNewFile,BufRead *.vibe setlocal filetype=vibe
