#!/usr/bin/env bash
# Makes the named tools available in .tools/bin. Each is taken from PATH if it
# works there, and otherwise installed under .tools.
set -euo pipefail

tools=$(cd "$(dirname "$0")/.." && pwd)/.tools
mkdir -p "$tools/bin"

# wrap NAME COMMAND...: NAME runs COMMAND.
wrap() {
	local name=$1
	shift
	printf '#!/usr/bin/env bash\nexec %s"$@"\n' "$(printf '%q ' "$@")" >"$tools/bin/$name"
	chmod +x "$tools/bin/$name"
}

# conda ADVICE PACKAGE...: installs the packages, or says what to do instead.
conda() {
	local advice=$1 verb=install
	shift
	if ! command -v micromamba >/dev/null; then
		echo "$tool is missing. Install micromamba, which can fetch it, or $advice" >&2
		exit 1
	fi
	[ -d "$tools/conda/conda-meta" ] || verb=create
	echo "Installing $* into .tools" >&2
	micromamba "$verb" --yes --quiet --prefix "$tools/conda" --channel conda-forge "$@" >&2
}

works() {
	case $1 in
	cfn-lint) cfn-lint --version ;;
	*) command -v "$1" ;;
	esac >/dev/null 2>&1
}

PATH=$tools/bin:$PATH
for tool; do
	works "$tool" && continue
	case $tool in
	aws-lambda-rie)
		GOBIN=$tools/bin go install github.com/aws/aws-lambda-runtime-interface-emulator/cmd/aws-lambda-rie@v0.0.0-20261030222936-bef5c4ba774d
		;;
	golangci-lint)
		conda "install golangci-lint 2" 'golangci-lint=2.12'
		wrap "$tool" "$tools/conda/bin/$tool"
		;;
	cfn-lint)
		conda "run: pip install cfn-lint" 'cfn-lint=1.47'
		# The launcher in this package does not start.
		wrap "$tool" "$tools/conda/bin/python" -c 'from cfnlint.runner import main; main()'
		;;
	moto_server)
		conda "run: pip install 'moto[server]'" 'moto=5.1' flask flask-cors
		wrap "$tool" "$tools/conda/bin/$tool"
		;;
	python-boto3)
		# The real interpreter, since a version manager's shim would add to its start-up.
		if ! python=$(python3 -c 'import boto3, sys; print(sys.executable)' 2>/dev/null); then
			conda "run: pip install boto3" boto3
			python=$tools/conda/bin/python
		fi
		ln -sf "$python" "$tools/bin/$tool"
		;;
	kube-apiserver | etcd)
		conda "put kube-apiserver and etcd on PATH" 'kubernetes-server=1.34' etcd
		wrap kube-apiserver "$tools/conda/bin/kube-apiserver"
		wrap etcd "$tools/conda/bin/etcd"
		;;
	chromium)
		# A browser is the system's to install, but another name will do.
		if ! browser=$(command -v chromium-browser || command -v google-chrome); then
			echo "chromium is missing. Put it on PATH; on Debian, run: apt-get install chromium" >&2
			exit 1
		fi
		wrap "$tool" "$browser"
		;;
	*)
		echo "unknown tool: $tool" >&2
		exit 2
		;;
	esac
done
