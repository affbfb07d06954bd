"""The dashboard's fixed texts, and its stylesheet."""

KEYS = "⏎ go  a ask  t test  m merge  x remove  r rewind  u undo  ? all keys  q quit"
KEYS_OF_A_PICKER = "⏎ go there  / filter  ? help  q stay here"
HELP = """\
↑ ↓ j k   choose a worktree             Tab    diff, log or timeline
→ ←       into the right side, and out  /      filter; Esc clears it
Enter     go there                      e      open it in your editor
a         ask its agent, or follow up   n      ask in a new worktree
t         test it                       s      stop its run
m         merge it                      x      remove it
r         rewind to the snapshot that is selected in the timeline
u         undo your latest change       d      dark or light
q         quit; agents go on

Whatever changes something shows what will happen, and waits for y."""
STYLESHEET = """
Worktrees { width: 1fr; }
Details { width: 1fr; border-left: solid $primary; padding-left: 1; }
Choices, Choices:focus { border: none; padding: 0; height: 1fr; max-height: 100%;
                         background: transparent; background-tint: transparent; }
Choices, #columns, #about, #status, #keys, .unwrapped { text-wrap: nowrap; text-overflow: ellipsis; }
Choices > .option-list--option-disabled { color: $foreground; }
Choices > .option-list--option-highlighted { color: $foreground; background: $primary 12%; }
Choices:focus > .option-list--option-highlighted { color: $foreground; background: $primary 25%; }
Choices, VerticalScroll { scrollbar-size-vertical: 1; }
#status, #keys, #filter { height: 1; }
#keys { background: $panel; }
#filter { border: none; padding: 0; display: none; }
ModalScreen { align: center middle; }
.dialog { width: 76; max-width: 100%; height: auto; max-height: 100%; padding: 0 1;
          border: round $primary; background: $surface; }
.dialog VerticalScroll { height: auto; max-height: 17; }
.dialog .keys { margin-top: 1; text-style: bold; }
"""
