#!/usr/bin/env bash
# Runs `dotnet` from an SDK, 8 or later, which it installs if there is none.
. scripts/common.sh

dotnet=$(scripts/install-dotnet.sh sdk)
export DOTNET_NOLOGO=1 DOTNET_CLI_TELEMETRY_OPTOUT=1 DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1
export DOTNET_GENERATE_ASPNET_CERTIFICATE=false DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE=true
[[ $dotnet != "$CACHE"/* ]] || export DOTNET_ROOT=${dotnet%/*}
exec "$dotnet" "$@"
