package security

import (
	"cmp"
	"context"
	"errors"
	"os"
	"regexp"
	"time"

	"github.com/aws/aws-msk-iam-sasl-signer-go/signer"
	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
)

// credentialsMargin is how long before their end AWS credentials are replaced.
const credentialsMargin = 2 * time.Minute

var mskRegion = regexp.MustCompile(`\.kafka(?:-serverless)?\.([a-z0-9-]+)\.amazonaws\.com`)

// awsClient makes the requests for credentials; tests replace it. It needs a timeout
// of its own, as AWS's cache goes on waiting for a request that its caller has given up.
var awsClient aws.HTTPClient = awshttp.NewBuildableClient().WithTimeout(tokenTimeout)

// mskSigner signs tokens with AWS credentials. MSK takes them by OAUTHBEARER.
// Its [tokenCache] calls it from one goroutine at a time.
type mskSigner struct {
	region, profile           string
	role, session, externalID string
	// provider is kept, as a new one would ask AWS again for every token.
	provider aws.CredentialsProvider
}

func mskTokens(options map[string]string, bootstrap []string) (*tokenCache, error) {
	s := &mskSigner{
		region: cmp.Or(os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION")), profile: options["awsProfileName"],
		role: options["awsRoleArn"], session: cmp.Or(options["awsRoleSessionName"], signer.DefaultSessionName), externalID: options["awsRoleExternalId"],
	}
	for _, server := range bootstrap {
		if m := mskRegion.FindStringSubmatch(server); m != nil {
			s.region = m[1]
		}
	}
	switch {
	case s.region == "":
		return nil, errors.New(mechanismMSK + ": bootstrap.servers names no AWS region; set the environment variable AWS_REGION")
	case s.role != "" && s.profile != "":
		return nil, errors.New("sasl.jaas.config has both awsRoleArn and awsProfileName; keep the role, and name the profile in AWS_PROFILE")
	}
	return &tokenCache{fetch: func(ctx context.Context) (string, time.Time, error) {
		token, expiry, err := s.sign(ctx)
		if err != nil {
			err = &UnavailableError{"there are no AWS credentials to sign with: " + err.Error()}
		}
		return token, expiry, err
	}}, nil
}

func (s *mskSigner) sign(ctx context.Context) (token string, expiry time.Time, err error) {
	if s.provider == nil {
		if s.provider, err = s.newProvider(ctx); err != nil {
			return "", time.Time{}, err
		}
	}
	credentials, err := s.provider.Retrieve(ctx)
	if err != nil {
		// The chain settles on one source when it is made, and the right one may appear later.
		s.provider = nil
		return "", time.Time{}, err
	}
	if !credentials.CanExpire {
		// The cache would keep these for ever, though another program may replace them in their file.
		s.provider = nil
	}
	retrieved := aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) { return credentials, nil })
	token, millis, err := signer.GenerateAuthTokenFromCredentialsProvider(ctx, s.region, retrieved)
	expiry = time.UnixMilli(millis)
	if credentials.CanExpire && credentials.Expires.Before(expiry) {
		expiry = credentials.Expires
	}
	return token, expiry, err
}

func (s *mskSigner) newProvider(ctx context.Context) (aws.CredentialsProvider, error) {
	early := func(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = credentialsMargin }
	// The SDK would make up a new session name each time, which to a broker is another principal.
	named := func(name *string) { *name = cmp.Or(*name, s.session) }
	loaded, err := config.LoadDefaultConfig(ctx,
		config.WithRegion(s.region), config.WithSharedConfigProfile(s.profile),
		config.WithHTTPClient(awsClient), config.WithCredentialsCacheOptions(early),
		config.WithWebIdentityRoleCredentialOptions(func(o *stscreds.WebIdentityRoleOptions) { named(&o.RoleSessionName) }),
		config.WithAssumeRoleCredentialOptions(func(o *stscreds.AssumeRoleOptions) { named(&o.RoleSessionName) }),
	)
	if err != nil {
		return nil, err
	}
	if s.role == "" {
		return loaded.Credentials, nil
	}
	assumed := stscreds.NewAssumeRoleProvider(sts.NewFromConfig(loaded), s.role, func(o *stscreds.AssumeRoleOptions) {
		o.RoleSessionName = s.session
		o.Duration = time.Hour // what STS grants unasked; the SDK would ask for 15 minutes
		if s.externalID != "" {
			o.ExternalID = &s.externalID
		}
	})
	return aws.NewCredentialsCache(assumed, early), nil
}
