from tests.sandbox import VIBEFILE, vibefile


def test_the_graph_shows_needs_blocks_and_stages(box):
    block = 'acceptance parallel { http "/" run "make lint" { needs "site" when "app/**" } }'
    items = 'run "pay" { name "send" irreversible } serve "app" { name "site" } judge "Good" "Nice"'
    box.start(vibefile(acceptance=items, more=block), {".vibe/policy.vibe": 'policy { acceptance { run "make" } }'})
    assert box.vibe("compile", "--graph", VIBEFILE).out.splitlines() == [
        "flowchart LR",
        '  subgraph policy["policy"]',
        '    policy1["run make"]',
        "  end",
        '  subgraph change1_["tidy"]',
        '    change1_1{{"send<br>run pay<br>irreversible"}}',
        '    change1_2["site<br>serve app"]',
        '    change1_3["judge Good"]',
        '    change1_4(["for a person: Nice"])',
        '    subgraph change1_block2["parallel"]',
        '      change1_5["http /"]',
        '      change1_6["run make lint<br>when app/#42;#42;"]',
        "    end",
        "  end",
        "  change1_2 --> change1_5",
        "  change1_2 --> change1_6",
        "  change1_2 & change1_5 & change1_6 & policy1 -.-> change1_3",
        "  change1_3 -.-> change1_1",
    ]
    assert not (box.root / ".vibe/build").exists()


def test_an_item_stays_text(box):
    box.start(vibefile(acceptance="""run 'a"] --> <b>`c`\n%%$$ \x1b'"""))
    graph = box.vibe("compile", "--graph", "--json", VIBEFILE).json["graph"]
    assert '["run a#34;#93; --#62; #60;b#62;#96;c#96; #37;#37;#36;#8203;#36; #65533;"]' in graph
