package queue

import "github.com/hotshard/hotshard/sandbox/wire"

// queryCodes are the names that errors had in the query protocol, where they
// differ. SQS still sends them, and the SDKs report them as the error's code.
var queryCodes = map[string]string{
	"BatchEntryIdsNotDistinct":          "AWS.SimpleQueueService.BatchEntryIdsNotDistinct",
	"BatchRequestTooLong":               "AWS.SimpleQueueService.BatchRequestTooLong",
	"EmptyBatchRequest":                 "AWS.SimpleQueueService.EmptyBatchRequest",
	"InvalidBatchEntryId":               "AWS.SimpleQueueService.InvalidBatchEntryId",
	"MessageNotInflight":                "AWS.SimpleQueueService.MessageNotInflight",
	"PurgeQueueInProgress":              "AWS.SimpleQueueService.PurgeQueueInProgress",
	"QueueDoesNotExist":                 "AWS.SimpleQueueService.NonExistentQueue",
	"QueueNameExists":                   "QueueAlreadyExists",
	"TooManyEntriesInBatchRequest":      "AWS.SimpleQueueService.TooManyEntriesInBatchRequest",
	"InvalidParameterValueException":    "InvalidParameterValue",
	"MissingRequiredParameterException": "MissingParameter",
}

func refuse(code, format string, args ...any) error {
	err := wire.Errorf(code, format, args...)
	err.QueryCode = code
	if old, ok := queryCodes[code]; ok {
		err.QueryCode = old
	}
	return err
}

func invalid(format string, args ...any) error {
	return refuse("InvalidParameterValueException", format, args...)
}

func missing(parameter string) error {
	return refuse("MissingRequiredParameterException", "The request must contain the parameter %s.", parameter)
}
