# The server behind ipmi_sim, which runs this with "get ITEM" or "set ITEM VALUE".
# Each item is a file. Only shell builtins run, so as not to weigh on the benchmark.
verb=$1 item=$2 value=$3

if [ "$verb" = get ]; then
	read -r value <"$item" && echo "$item:$value"
	exit
fi

echo "$item $value" >>commands
if [ "$item" = shutdown ]; then
	item=power value=0
fi
if [ "$item" = boot ] || [ ! -e ignore ]; then
	echo "$value" >"$item"
fi
