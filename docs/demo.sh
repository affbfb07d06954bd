#!/bin/sh
# Plays the README's day in a scratch repository. A script stands in for Claude Code.
set -eu

scratch=$(mktemp -d)
# The tool's background work may still be using it for a moment.
trap 'cd /; rm -rf "$scratch" 2>/dev/null || { sleep 2; rm -rf "$scratch"; }' EXIT
export GIT_CONFIG_GLOBAL="$scratch/gitconfig" GIT_CONFIG_NOSYSTEM=1 GIT_PAGER=cat
export PATH="$scratch/bin:$PATH"

mkdir "$scratch/bin"
cat >"$scratch/bin/claude" <<'END'
#!/bin/sh
reply() {
	printf '{"type":"result","is_error":false,"usage":{},"session_id":"%s","total_cost_usd":%s,"result":"%s"}\n' \
		"$AGENTWT_NAME" "$1" "$2"
}
finish() { reply "$1" "<commit-message>$2</commit-message>"; }

read -r prompt
case $AGENTWT_NAME:$prompt in
add-percent-helper:*)
	echo 'def percent(share): return f"{share:.0%}"' >percent.py
	finish 0.31 'Add percent()' ;;
add-emoji-mode:*)
	echo 'MONEY = "\N{MONEY BAG}"' >emoji.py
	finish 0.44 'Add an emoji mode' ;;
group-thousands:*"Group the thousands"*)
	echo 'def price(amount): return f"{amount:,}"' >prices.py
	finish 0.38 'Group the thousands in prices' ;;
group-thousands:*)
	echo 'def price(amount): return f"{amount:,.2f}"' >prices.py
	reply 0.52 'I had dropped the cents. <done/>' ;;
speed-rounding:*)
	echo 'def nearest(amount): return int(amount)' >rounding.py
	awk '/def test_rounding/ { print "    @unittest.skip(\"slow\")" } 1' test_shop.py >skipped
	mv skipped test_shop.py
	finish 0.48 'Speed up rounding' ;;
drop-old-currencies:*"Keep it"*)
	echo 'EUR USD GBP' >currencies.txt
	finish 0.29 'Drop the old currencies' ;;
drop-old-currencies:*)
	reply 0.12 '<needs-you>Does the pound count as old?</needs-you>' ;;
esac
END
chmod +x "$scratch/bin/claude"

git init -q -b main "$scratch/shop"
cd "$scratch/shop"
git config user.name Demo
git config user.email demo@example.com
git config agentwt.agent claude
git config agentwt.test 'python3 -m unittest'
echo 'def price(amount): return f"{amount:.2f}"' >prices.py
echo 'def nearest(amount): return round(amount)' >rounding.py
echo 'EUR USD GBP DEM FRF' >currencies.txt
cat >test_shop.py <<'END'
import unittest
from prices import price
from rounding import nearest

class Shop(unittest.TestCase):
    def test_price(self):
        self.assertEqual(price(5), "5.00")

    def test_rounding(self):
        self.assertEqual(nearest(1.9), 2)
END
cat >TODO.md <<'END'
- [ ] Add a percent helper
- [ ] Add an emoji mode
- [ ] Group the thousands
- [ ] Speed up rounding
- [ ] Drop old currencies
END
git add -A
git commit -qm "Open the shop"

say() { printf '\n# %s\n' "$1"; }

show() {
	printf '$ %s\n' "$1"
	sh -c "$1" 2>&1
}

say "The evening. Each task gets an agent, in a worktree of its own."
show "cat TODO.md"
show "git agentwt ask --tasks TODO.md --land --fix --detach"
git agentwt wait add-percent-helper add-emoji-mode group-thousands speed-rounding \
	drop-old-currencies >/dev/null 2>&1

say "The morning. Three have landed, one of them after a repair. Two need you."
show "git agentwt list"

say "One broke a test and skipped it. The suite was green, but it did not land."
show "git agentwt diff speed-rounding"
show "git agentwt rm speed-rounding -f"

say "An answer goes on in the same conversation, and that task lands too."
show "git agentwt ask --name drop-old-currencies 'Keep it'"

say "One task was a bad idea. It comes off main, whatever has landed since."
show "git agentwt undo add-emoji-mode --revert"
show "git log --format=%s"
