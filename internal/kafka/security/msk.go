package security

import (
	"cmp"
	"context"
	"errors"
	"os"
	"regexp"
	"time"

	"github.com/aws/aws-msk-iam-sasl-signer-go/signer"
)

var mskRegion = regexp.MustCompile(`\.kafka(?:-serverless)?\.([a-z0-9-]+)\.amazonaws\.com`)

// mskTokens signs tokens with AWS credentials. MSK takes them by OAUTHBEARER.
func mskTokens(options map[string]string, bootstrap []string) (*tokenCache, error) {
	region := cmp.Or(os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"))
	for _, server := range bootstrap {
		if m := mskRegion.FindStringSubmatch(server); m != nil {
			region = m[1]
		}
	}
	role, profile := options["awsRoleArn"], options["awsProfileName"]
	switch {
	case region == "":
		return nil, errors.New(mechanismMSK + ": bootstrap.servers names no AWS region; set the environment variable AWS_REGION")
	case role != "" && profile != "":
		return nil, errors.New("sasl.jaas.config has both awsRoleArn and awsProfileName; keep the role, and name the profile in AWS_PROFILE")
	}
	return &tokenCache{fetch: func(ctx context.Context) (token string, _ time.Time, err error) {
		var expiry int64
		switch {
		case role != "":
			token, expiry, err = signer.GenerateAuthTokenFromRoleWithExternalId(ctx, region, role, options["awsRoleSessionName"], options["awsRoleExternalId"])
		case profile != "":
			token, expiry, err = signer.GenerateAuthTokenFromProfile(ctx, region, profile)
		default:
			token, expiry, err = signer.GenerateAuthToken(ctx, region)
		}
		if err != nil {
			err = &UnavailableError{"there are no AWS credentials to sign with: " + err.Error()}
		}
		return token, time.UnixMilli(expiry), err
	}}, nil
}
