#!/bin/sh
# A shell script as an agent. It refunds small amounts, and asks its sender before a large one.
#
#     posthouse tunnel --address refunds --create --exec examples/refund.sh
#     posthouse send @refunds 250
set -eu

if [ -n "$LAGRANGE_ANSWER" ]; then
    # A form's answer is in LAGRANGE_DATA, and a typed one on stdin.
    if printf '%s\n%s\n' "$LAGRANGE_DATA" "$(cat)" | grep -Eiq '"approved": *true|^(yes|approve)$'; then
        echo '{"text": "Refunded.", "refunded": true}'
    else
        echo '{"text": "Nothing was refunded.", "refunded": false}'
    fi
    exit
fi

amount=$(tr -d '[:space:]')
case $amount in
    '' | *[!0-9]* | ??????????*)
        echo "Send the amount as a whole number." >&2
        exit 1
        ;;
esac

if [ "$amount" -le 100 ]; then
    echo "Refunded $amount."
else
    schema='{"type": "object", "properties": {"approved": {"type": "boolean"}}, "required": ["approved"]}'
    echo "{\"ask\": \"Refund $amount?\", \"schema\": $schema}"
fi
