# `sam build` calls build-FUNCTION for each function of template.yaml, with
# ARTIFACTS_DIR set. All of them are the same binary.
#
# Leaving out the symbols and the retired go1.x runtime's RPC halves its size.
# -trimpath lets the functions share Go's build cache, though SAM builds each in
# a copy of the checkout.
build-%:
	CGO_ENABLED=0 GOOS=linux GOARCH=arm64 go build -tags lambda.norpc -trimpath -buildvcs=false -ldflags '-s -w' \
		-o "$(or $(ARTIFACTS_DIR),.)/bootstrap" ./lambda
